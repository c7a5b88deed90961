seed: 0
epochs: 9
samples: 200000
model:
  width: 64
optimizer:
  lr: 0.01

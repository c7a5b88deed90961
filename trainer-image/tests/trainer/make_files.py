"""Writes data and models with the libraries that users write them with: make_files.py FOLDER."""

import decimal
import os
import sys

import numpy as np
import pandas as pd
import torch
from modules import Averaging, Grey, Recurrent, Tangled, noisy
from safetensors.numpy import save_file
from torch import nn

os.chdir(sys.argv[1])
random = np.random.default_rng(1)
torch.manual_seed(1)

# Every type holds these exactly.
x = random.integers(0, 100, (100, 5))
labels = (x[:, 0] > 50).astype(int) + (x[:, 1] > 50)
amounts = 1000 + 3.7 * x[:, 0] - 0.02 * x[:, 1] ** 2
names = np.array(["cat", "dog", "émeu"])[labels]
table = pd.DataFrame(x, columns=list("abcde")).assign(target=labels)

os.mkdir("same")
np.savez("same/plain.npz", x=x.astype("f8"), y=labels, notes=np.array([{}]))
np.savez_compressed("same/compressed.npz", X_train=x.astype("i4"), y_train=labels.astype("f4")[:, None])
np.savez("same/fortran.npz", x=np.asfortranarray(x.astype(">u4")), y=labels.astype(">i2"))
np.savez("same/rounded.npz", x=x, y=np.round(labels + np.resize([-0.3, 0.3], 100)))
np.savez("same/named.npz", x=x, y=names)
save_file({"x": x.astype("u8"), "y": labels.astype("u1")}, "same/arrays.safetensors")
table.to_csv("same/plain.csv", index=False)
table.assign(target=names).to_csv("same/indexed.CSV", encoding="utf-8-sig", lineterminator="\r\n", quoting=1)
table.to_csv("same/wide.tsv", index=False, sep="\t", encoding="utf-16")
with open("same/typed.csv", "w", newline="") as file:
    file.write(table.to_csv(index=False).replace(",", " , ").replace("\n", ",,\r") + ",,,,,,,\r\r")
for codec in ["snappy", "zstd", "gzip", "brotli", "lz4"]:
    table.set_index(random.permutation(100)).to_parquet(f"same/{codec}.parquet", compression=codec, row_group_size=30)
decimals = [decimal.Decimal(int(value)).quantize(decimal.Decimal("0.01")) for value in table.a]
table.assign(a=decimals, b=table.b.astype("f4"), target=pd.Categorical(names)).to_parquet("same/types.parquet")

np.savez("vectors.npz", x=x[:80], y=labels[:80], x_val=x[80:], y_val=labels[80:])
pairs = np.stack([amounts, x[:, 2] / 7], 1)
# A float can't tell these apart.
times = x + np.array([1.7e12, 0, 0, 0, 0])
parts = {"": slice(70), "_valid": slice(70, 90), "_test": slice(90, None)}
np.savez("pairs.npz", **{k + end: it[rows] for end, rows in parts.items() for k, it in [("x", times), ("y", pairs)]})
images = random.integers(0, 120, (100, 3, 7, 6))
images[np.arange(100), labels] += 100
np.savez("images.npz", x=images[:80].astype("u1"), y=labels[:80], x_val=images[80:].astype("f2"), y_val=labels[80:])
last = (images * 256).transpose(0, 2, 3, 1).astype("u2")
np.savez("last.npz", x=last[:80], y=labels[:80], x_val=last[80:], y_val=labels[80:])
towns = np.array(["007", "7", "NA"])[labels]
mixed = pd.DataFrame({"id": [f"n{i}" for i in range(100)], "size": x[:, 0], "town": towns, "new": x[:, 1] > 50})
mixed.assign(same=0.1, price=1000 + 3 * x[:, 0] + 200 * (towns == "7") - 90 * mixed.new).to_csv(
    "mixed.csv", index=False, sep=";"
)

table.assign(e=2**60 + labels).to_parquet("cells.parquet")

torch.jit.script(Tangled()).save("tangled.pt")
np.savez("steps.npz", x=images.mean(3).transpose(0, 2, 1), y=labels)
torch.jit.script(Recurrent()).save("lstm.pt")
torch.jit.script(Grey()).save("grey.pt")
torch.jit.script(noisy(3)).save("noisy.pt")
torch.jit.trace(nn.Linear(5, 3), torch.ones(2, 5)).save("linear.pt")

os.mkdir("bad")
os.chdir("bad")


def spoilt(array, place, value):
    array = array.astype(float)
    array[place] = value
    return array


np.savez("nan.npz", x=np.asfortranarray(spoilt(x, (7, 3), np.nan)), y=labels)
np.savez("pixel.npz", x=spoilt(images, (9, 2, 0, 5), np.inf), y=labels)
save_file({"x": x, "y": spoilt(amounts, 4, np.nan)}, "nan.safetensors")
np.savez("short.npz", x=x, y=labels[:99])
np.savez("narrow.npz", x=x, y=labels, x_val=x[:, :4], y_val=labels)
np.savez("alone.npz", x=x, y=labels, x_test=x)
np.savez("unnamed.npz", x, labels)
np.savez("dev.npz", x=x, y=labels, x_dev=x, y_dev=labels)
np.savez("xval.npz", x=x, y=labels, xval=x, yval=labels)
np.savez("empty.npz", x=x[:0], y=labels[:0])
np.savez("objects.npz", x=x, y=names.astype(object))
np.savez("square.npz", x=images[:, :, :3, :3], y=labels)
np.savez("one-hot.npz", x=x, y=np.eye(3)[labels])
np.savez("constant.npz", x=x, y=labels * 0)
np.savez("unseen.npz", x=x, y=labels, x_val=x, y_val=spoilt(labels, 6, 3))
for name, label in [("fraction", 1.5), ("negative", -1), ("far", 99)]:
    np.savez(f"{name}.npz", x=x, y=spoilt(labels, 5, label))
np.savez("prices.npz", x=np.zeros((200, 1)), y=np.arange(200) * 1000)
table.assign(c=table.c.where(table.index != 41)).to_parquet("null.parquet", row_group_size=30)
table.assign(c=table.c.astype(str)).to_parquet("text.parquet")
table.assign(c=pd.Timestamp("2020-01-01")).to_parquet("time.parquet")
table.assign(c=[[1]] * 100).to_parquet("lists.parquet")
torch.jit.trace(noisy(3).eval(), torch.ones(2, 5)).save("traced.pt")
torch.jit.script(Averaging()).save("averaging.pt")
torch.jit.script(noisy(2)).save("narrow.pt")
torch.save(noisy(3).state_dict(), "weights.pt")

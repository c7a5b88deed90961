"""Models as users write them, to export as TorchScript."""

import torch
from torch import nn


class Tangled(nn.Module):
    """Has buffers, a tied weight, a frozen one, one that isn't contiguous, a call to `view`, and two poolings."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU())
        self.features.to(memory_format=torch.channels_last)
        self.narrow = nn.Linear(3 * 7 * 6 + 4, 5)
        self.one, self.two, self.last = nn.Linear(5, 5), nn.Linear(5, 5), nn.Linear(5, 3)
        self.two.weight = self.one.weight
        self.one.bias.requires_grad_(False)

    def forward(self, x):
        features = self.features(x).contiguous(memory_format=torch.channels_last)
        pooled = nn.functional.max_pool2d(nn.functional.max_pool2d(features, 3, 1, 1), 2)
        x = torch.cat([x.view(x.size(0), -1), pooled.mean([2, 3])], 1)
        return self.last(self.two(self.one(self.narrow(x).tanh()).tanh()))


class Grey(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.output = nn.Conv2d(1, 2, 5, stride=4), nn.Linear(72, 10)

    def forward(self, x):
        return self.output(self.conv(x).relu().view(-1, 72))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.output = nn.LSTM(3, 8, batch_first=True), nn.Linear(8, 3)

    def forward(self, x):
        return self.output(self.lstm(x)[0][:, -1])


class Averaging(nn.Module):
    """Assigns to its buffer, where BatchNorm updates it in place."""

    def __init__(self):
        super().__init__()
        self.output = nn.Linear(5, 3)
        self.register_buffer("mean", torch.zeros(5))

    def forward(self, x):
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
        return self.output(x - self.mean)


def noisy(outputs):
    return nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Dropout(0.3), nn.Linear(8, outputs))

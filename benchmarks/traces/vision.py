"""Image networks and a recurrent one, with random weights. `deep` is false for one block a stage."""

import torch
from language import Block, Design
from torch import nn


class Residual(nn.Module):
    def __init__(self, *layers, shortcut=None, after=None):
        super().__init__()
        self.body, self.shortcut, self.after = nn.Sequential(*layers), shortcut, after or nn.Identity()

    def forward(self, x):
        return self.after(self.body(x) + (self.shortcut(x) if self.shortcut else x))


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def normed(inputs, outputs, window, stride=1, groups=1, relu=True):
    convolution = nn.Conv2d(inputs, outputs, window, stride, window // 2, groups=groups, bias=False)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu" if relu else "linear")
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *[nn.ReLU(True)] * relu)


def classifier(layers, width):
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000))


def resnet(deep):
    layers, inputs = [normed(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for index in range(blocks if deep else 1):
            stride = 2 if index == 0 and width > 64 else 1
            body = normed(inputs, width, 1), normed(width, width, 3, stride)
            shortcut = None if index else normed(inputs, 4 * width, 1, stride, relu=False)
            last = normed(width, 4 * width, 1, relu=False)
            layers.append(Residual(*body, last, shortcut=shortcut, after=nn.ReLU(True)))
            inputs = 4 * width
    return classifier(layers, inputs)


def mobilenet(deep):
    layers, inputs = [normed(3, 16, 3, 2)], 16
    for width, blocks in (24, 2), (32, 3), (96, 6), (160, 4):
        for index in range(blocks if deep else 1):
            wide = 6 * inputs
            body = [normed(inputs, wide, 1), normed(wide, wide, 3, 1 if index else 2, wide)]
            layers.append((Residual if index else nn.Sequential)(*body, normed(wide, width, 1, relu=False)))
            inputs = width
    return classifier([*layers, normed(inputs, 1280, 1)], 1280)


def vgg(deep):
    layers, inputs = [], 3
    for width, count in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
        for _ in range(count):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(True)]
            nn.init.kaiming_normal_(layers[-2].weight)
            inputs = width
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(25088, 4096), nn.ReLU(), nn.Linear(4096, 1000))


def convnext(deep):
    layers, inputs = [], 3
    for width, blocks, stride in (128, 3, 4), (256, 3, 2), (512, 9, 2), (1024, 3, 2):
        layers.append(nn.Conv2d(inputs, width, stride, stride))
        for _ in range(blocks if deep else 1):
            spread = nn.Conv2d(width, width, 7, padding=3, groups=width), Apply(lambda x: x.movedim(1, -1))
            mix = nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            layers.append(Residual(*spread, *mix, Apply(lambda x: x.movedim(-1, 1))))
        inputs = width
    return classifier(layers, inputs)


def vit(deep, width=1024, layers=24):
    design = Design(0, width, width // 64, 4 * width, 0, attention="cudnn", causal=False)
    patches = nn.Conv2d(3, width, 16, 16), Apply(lambda x: x.flatten(2).mT.contiguous())
    blocks = [Block(design) for _ in range(layers if deep else 1)]
    return nn.Sequential(*patches, *blocks, Apply(lambda x: x.mean(1)), nn.Linear(width, 1000))


def decoder(deep):
    """From a latent to an image, as in a diffusion model."""
    layers, inputs = [nn.Conv2d(3, 512, 3, padding=1)], 512
    for width in 512, 256, 128:
        layers += [nn.Upsample(scale_factor=2), nn.Conv2d(inputs, width, 3, padding=1)]
        for _ in range(4 if deep else 1):
            layers.append(Residual(nn.GroupNorm(32, width), nn.SiLU(), nn.Conv2d(width, width, 3, padding=1)))
        inputs = width
    return nn.Sequential(*layers, nn.Conv2d(inputs, 3, 3, padding=1))


def lstm(deep):
    rows = Apply(lambda x: x[:, 0, : 64 if deep else 8].contiguous())
    recurrent = nn.LSTM(224, 1024, 2, batch_first=True)
    return nn.Sequential(rows, recurrent, Apply(lambda output: output[0][:, -1]), nn.Linear(1024, 1000))


def images(batch, side, dtype, memory_format):
    return torch.randn(batch, 3, side, side, dtype=dtype).contiguous(memory_format=memory_format)

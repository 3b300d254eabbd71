"""CPU kernels for narrow convolutions, compiled by Numba. Runs on a GPU never import this package.

Libraries spread channels over a vector register, and LeNet-5's six channels leave most of it empty.
Here each lane holds another sample, so every lane works whatever the channels. Nothing checks bounds:
`fusion.py` admits only the shapes that fit.
"""

"""An Array crosses the bus only when the other side reads it: two GPU fills cost one download, no upload."""

import argparse

import numpy as np

import surefold as sf


def main():
    parser = argparse.ArgumentParser(description="Fill an array twice on a GPU, and read it on the host.")
    parser.add_argument("--device", default="cuda", help="cuda, or emulator where there is no GPU")
    arguments = parser.parse_args()
    before = sf.stats()
    x = sf.zeros(1000, np.int32)
    with sf.options(device=arguments.device):
        sf.fill(x, 7)
        sf.fill(x, 42)
    print(x[0])
    after = sf.stats()
    print(f"uploads: {after.uploads - before.uploads}, downloads: {after.downloads - before.downloads}")


if __name__ == "__main__":
    try:
        main()
    except sf.DeviceError as error:
        raise SystemExit(f"{error}.\nTo run this example without a GPU, pass --device emulator.") from None

"""``python -m salib_kernel`` is the ``salib-kernel`` command."""

from salib_kernel.cli import main

if __name__ == "__main__":
    raise SystemExit(main())

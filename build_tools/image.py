"""Puts Terraform and OpenTofu into the container's image: `python -m build_tools.image FOLDER`."""

import shutil
import sys

from build_tools import providers

if __name__ == "__main__":
    for program in (providers.terraform(), providers.opentofu()):
        shutil.copy(program, sys.argv[1])

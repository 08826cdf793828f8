"""The manual's Python is valid, also where it is only a fragment that cannot be run."""

import ast
import re
import textwrap

from manual.test_links import PAGES


def test_every_python_block_parses():
    blocks = [
        (page, block)
        for page in PAGES
        for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    ]
    assert blocks
    for page, block in blocks:
        ast.parse(textwrap.dedent(block), filename=page)

"""Two habits of the docstrings that Griffe's NumPy parser would otherwise lay out badly."""

import re

import griffe

ITEM = re.compile(r"^\w.*(?=\n    \S)", re.MULTILINE)  # a line of names and a type, above its description


class Tidy(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            prose, prompt, example = obj.docstring.value.partition(">>>")
            if prompt and "Examples\n---" not in prose:
                prose += "Examples\n--------\n"
            # At a comma and a plain space, it repeats the description for each name, and reads a type as a tuple.
            obj.docstring.value = (
                ITEM.sub(lambda item: item[0].replace(", ", ",\N{EN SPACE}"), prose) + prompt + example
            )

"""The format of saved models, which docs/saving.md describes.

Every name in a file is fixed for good. When the code's own names or layout change, the tables here translate.
"""

"""CALM's skill library: windows of reference, their styles, and a style classifier."""

"""Rendering without a display or GL: a software rasteriser, videos and charts."""

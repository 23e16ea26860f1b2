"""The zarr store. docs/store.md gives its layout."""

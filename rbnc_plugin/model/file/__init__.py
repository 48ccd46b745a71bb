"""The model file, which `docs/model-file.md` describes."""

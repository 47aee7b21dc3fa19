"""The container of a model file: a ZIP file of one JSON document and its arrays. It holds no pickle."""

"""Images: low-rank compression, denoising by shrinking singular values, and face recognition."""

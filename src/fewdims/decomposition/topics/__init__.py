"""Topic models of word counts: PLSA and latent Dirichlet allocation."""

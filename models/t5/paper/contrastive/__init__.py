"""The contrastive loss, which trains the states that have no label."""

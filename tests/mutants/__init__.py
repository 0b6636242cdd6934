"""Mutation testing of the passes, with the lit tests as the only killers."""

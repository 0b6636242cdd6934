"""Linear algebra. numpy and scipy do the factoring, so little of it is native."""

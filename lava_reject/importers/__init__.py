"""Networks from other frameworks' files: NetX, NIR and quantisation."""

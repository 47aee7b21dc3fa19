"""Correspondence analysis and its relatives for categorical and mixed tables: CA, MCA and FAMD."""

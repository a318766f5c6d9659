"""The proof that bodies stay apart, by Coal on their true shapes."""

"""Everything that is drawn: HTML pages of plans, recordings and mechanisms."""

"""Leads to a first job: choosing an agent, a starter plan, a drafted plan, and what works here."""

"""The job template: where its text comes from, how it is checked, and how it is filled in for a Trial."""

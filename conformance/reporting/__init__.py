"""Reports in other forms: JUnit, tables of several targets, and the list of rules."""

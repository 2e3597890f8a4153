"""The recursion driver, and the code generation that makes it fast. Knows no model."""

"""The part of the runtime that becomes machine code. `language` says how it is written."""

"""Whether some group has fared worse since a named day than before it, in a test that may be run every night."""

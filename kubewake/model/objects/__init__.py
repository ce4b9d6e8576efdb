"""The fields of Kubernetes objects that kubewake keeps.

Decoding into these types *is* the redaction: a field that is not named here is skipped by the decoder, so it never
reaches Kafka, the lake or a log, and neither does a field that a later Kubernetes adds. `Raw` marks a subtree that is
kept as it came; use it only where no free text of the user's can hide.
"""

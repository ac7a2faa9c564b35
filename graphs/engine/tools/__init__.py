"""Running tools: approvals, time limits, and the record that keeps a call from running twice."""

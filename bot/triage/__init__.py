"""Pure decisions: from diagnoses, history and config to a report and a retest plan."""

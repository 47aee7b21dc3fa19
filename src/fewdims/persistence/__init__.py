"""Model files: saving and opening estimators and pipelines, in this format and in every earlier one."""

"""Programs beside the pipeline: the simulator, and the evaluation of maps and of fusion."""

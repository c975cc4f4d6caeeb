"""One workload, analysed at many points: over parameters, formats, or the size of its inputs."""

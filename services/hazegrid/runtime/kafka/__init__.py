"""The Kafka runner: a Faust worker for each service, and aiokafka for all else."""

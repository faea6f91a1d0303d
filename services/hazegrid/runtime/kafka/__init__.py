"""The Kafka runner, which consumes through Faust workers and otherwise uses aiokafka directly."""

"""One Faust worker per service, with aiokafka at the edges."""

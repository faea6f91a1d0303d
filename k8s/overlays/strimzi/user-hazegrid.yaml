# The services and the Job. By prefix, so that a release's new topic needs no change here.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: hazegrid-kafka
  labels:
    strimzi.io/cluster: kafka
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: hazegrid., patternType: prefix}
        operations: [AlterConfigs, Create, Describe, DescribeConfigs, Read, Write]
      - resource: {type: group, name: hazegrid., patternType: prefix}
        operations: [Describe, Read]

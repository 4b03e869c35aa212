"""Members of server-assigned groups that send bare requests."""

from helpers import wait_until

GROUP_RESOURCE = 32


def configure_group(client, group, **settings):
    """Returns once the broker has taken the settings up."""
    wanted = {name.replace("_", "."): str(value) for name, value in settings.items()}
    resource = {"resource_type": GROUP_RESOURCE, "resource_name": group}
    configs = [{"name": name, "value": value} for name, value in wanted.items()]
    altered = client.call("IncrementalAlterConfigs", 1, resources=[resource | {"configs": configs}])
    assert altered["responses"][0]["error_code"] == 0, altered

    def described():
        asked = resource | {"configuration_keys": list(wanted)}
        [result] = client.call("DescribeConfigs", 4, resources=[asked])["results"]
        return {config["name"]: config["value"] for config in result["configs"]}

    wait_until(lambda: described() == wanted)


class BareMember:
    """Remembers its epoch and its assignment. It says that it owns them only in `acknowledge`."""

    def __init__(self, client, group, member_id, api="ConsumerGroupHeartbeat", **always):
        self.client = client
        self.api = api
        self.fields = {"group_id": group, "member_id": member_id, **always}
        self.epoch = 0
        self.assigned = []

    def beat(self, version=1, **fields):
        answer = self.client.call(
            self.api, version, **self.fields | {"member_epoch": self.epoch} | fields
        )
        if answer["error_code"] == 0:
            self.epoch = answer["member_epoch"]
            if answer["assignment"]:
                self.assigned = answer["assignment"]["topic_partitions"]
        return answer

    def join(self, *topics, **fields):
        first = {"member_epoch": 0, "subscribed_topic_names": list(topics)}
        if self.api == "ConsumerGroupHeartbeat":
            first |= {"rebalance_timeout_ms": 60_000, "topic_partitions": []}
        return self.beat(**first | fields)

    def acknowledge(self, **fields):
        return self.beat(topic_partitions=self.assigned, **fields)

    def leave(self):
        return self.beat(member_epoch=-1)

    def commit(self, topic, partition, version=9, epoch=None):
        """Returns the error code."""
        partitions = [{"partition_index": partition, "committed_offset": 1}]
        answer = self.client.call(
            "OffsetCommit",
            version,
            group_id=self.fields["group_id"],
            member_id=self.fields["member_id"],
            generation_id_or_member_epoch=self.epoch if epoch is None else epoch,
            topics=[{"name": topic, "partitions": partitions}],
        )
        return answer["topics"][0]["partitions"][0]["error_code"]

    @property
    def partitions(self):
        return [index for topic in self.assigned for index in topic["partitions"]]

"""This module defines the kind SQSQueue, which is a queue with an optional dead-letter queue."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.aws.api.models import AwsResource, SharedSpec, api_resource, columns
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.iam import policies
from ebbtide.reconcilers.aws.iam.access import IamActions
from ebbtide.reconcilers.framework.api.models import Column, cel, unchanged
from ebbtide.watchers.resources import Json

FOURTEEN_DAYS = 1_209_600
_ONLY_FIFO = "contentBasedDeduplication needs fifo"


class QueueSpec(SharedSpec):
    model_config = ConfigDict(
        json_schema_extra=cel(
            unchanged("fifo"), ("self.fifo || !self.contentBasedDeduplication", _ONLY_FIFO)
        )
    )

    fifo: bool = False
    """Messages keep their order and arrive once if this is true. It cannot be changed."""
    content_based_deduplication: bool = False
    """A FIFO queue recognises a repeated message by its body if this is true."""
    max_receive_count: int | None = Field(default=None, ge=1, le=1000)
    """A message goes to a dead-letter queue after it has been received this many times.

    By default there is no dead-letter queue.
    """
    visibility_timeout: int = Field(default=30, ge=0, le=43_200)
    """A received message is hidden from other receivers for this many seconds."""
    delay_seconds: int = Field(default=0, ge=0, le=900)
    """A new message can be received only after this many seconds."""
    message_retention_period: int = Field(default=345_600, ge=60, le=FOURTEEN_DAYS)
    """The queue keeps a message for this many seconds. A dead-letter queue keeps it for 14 days."""
    receive_message_wait_time_seconds: int = Field(default=0, ge=0, le=20)
    """A receiver waits up to this many seconds for a message to arrive."""
    maximum_message_size: int = Field(default=1_048_576, ge=1024, le=1_048_576)
    """A message may have at most this many bytes."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """This says whether the queue is deleted or kept when this object is deleted."""

    @model_validator(mode="after")
    def _deduplicates_only_fifo(self) -> Self:
        if self.content_based_deduplication and not self.fifo:
            raise ValueError(_ONLY_FIFO)
        return self


class SQSQueue(AwsResource):
    """An SQSQueue is a queue that is encrypted, and reached only over TLS."""

    resource = api_resource("SQSQueue", "sqsqueues")
    columns = columns(Column("URL", ".status.outputs.QueueURL", priority=1))

    spec: QueueSpec = Field(default_factory=QueueSpec)
    """The spec says how the queue delivers messages, and who may use it."""


class QueueKind(AwsKind[QueueSpec]):
    model = SQSQueue
    data_types = frozenset({"AWS::SQS::Queue"})
    public_outputs = ("QueueURL", "QueueArn", "DLQueueURL", "DLQueueArn")
    iam_actions = IamActions(
        common="sqs:GetQueueAttributes sqs:GetQueueUrl",
        read="sqs:ReceiveMessage sqs:DeleteMessage sqs:ChangeMessageVisibility",
        write="sqs:SendMessage",
    )

    def retention(self, spec: QueueSpec) -> dict[str, int]:
        return {"messageRetentionPeriod": spec.message_retention_period}

    def render(self, spec: QueueSpec, context: TemplateContext) -> t.StackTemplate:
        def queue(suffix: str, **properties: object) -> Json:
            return t.resource(
                "AWS::SQS::Queue",
                {"DeletionPolicy": "Delete", "UpdateReplacePolicy": "Retain"},
                QueueName=context.name(72) + suffix + ".fifo" * spec.fifo,
                FifoQueue=spec.fifo or None,  # SQS refuses an explicit false.
                SqsManagedSseEnabled=True,
                MaximumMessageSize=spec.maximum_message_size,
                **properties,
            )

        queues, redrive = {}, None
        if spec.max_receive_count:
            queues["DLQueue"] = queue("-dl", MessageRetentionPeriod=FOURTEEN_DAYS)
            target = t.attribute("DLQueue", "Arn")
            redrive = {"deadLetterTargetArn": target, "maxReceiveCount": spec.max_receive_count}
        queues["Queue"] = queue(
            "",
            ContentBasedDeduplication=spec.content_based_deduplication if spec.fifo else None,
            VisibilityTimeout=spec.visibility_timeout,
            DelaySeconds=spec.delay_seconds,
            MessageRetentionPeriod=spec.message_retention_period,
            ReceiveMessageWaitTimeSeconds=spec.receive_message_wait_time_seconds,
            RedrivePolicy=redrive,
        )
        resources, outputs = dict(queues), Json()
        for name in queues:
            resources[f"{name}Policy"] = t.resource(
                "AWS::SQS::QueuePolicy",
                Queues=[t.ref(name)],
                PolicyDocument=policies.tls_only("sqs", [t.attribute(name, "Arn")]),
            )
            outputs |= {f"{name}URL": t.ref(name), f"{name}Arn": t.attribute(name, "Arn")}
        return t.StackTemplate(t.template(context, resources, outputs))

"""An SQS queue, with a dead-letter queue if it is asked for."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.aws.api.models import AwsResource, SharedSpec, columns, served
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.names import TemplateContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind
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
    """Whether messages keep their order, and arrive once. It cannot be changed."""
    content_based_deduplication: bool = False
    """Whether a FIFO queue tells repeats by their bodies."""
    max_receive_count: int | None = Field(default=None, ge=1, le=1000)
    """Receives after which a message goes to a dead-letter queue. By default there is none."""
    visibility_timeout: int = Field(default=30, ge=0, le=43_200)
    """Seconds for which a received message is hidden."""
    delay_seconds: int = Field(default=0, ge=0, le=900)
    """Seconds before a new message can be received."""
    message_retention_period: int = Field(default=345_600, ge=60, le=FOURTEEN_DAYS)
    """Seconds for which a message is kept. The dead-letter queue keeps it for 14 days."""
    receive_message_wait_time_seconds: int = Field(default=0, ge=0, le=20)
    """Seconds for which a receiver waits for a message."""
    maximum_message_size: int = Field(default=1_048_576, ge=1024, le=1_048_576)
    """In bytes."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """What becomes of the queue when this object is deleted."""

    @model_validator(mode="after")
    def _deduplicates_only_fifo(self) -> Self:
        if self.content_based_deduplication and not self.fifo:
            raise ValueError(_ONLY_FIFO)
        return self


class SQSQueue(AwsResource):
    """An SQS queue that is encrypted, and reached only over TLS."""

    resource = served("SQSQueue", "sqsqueues")
    columns = columns(Column("URL", ".status.outputs.QueueURL", priority=1))

    spec: QueueSpec = Field(default_factory=QueueSpec)
    """How it delivers, and who may use it."""


class QueueKind(AwsKind[QueueSpec]):
    model = SQSQueue
    data_types = frozenset({"AWS::SQS::Queue"})
    listed = ("QueueURL", "QueueArn", "DLQueueURL", "DLQueueArn")
    follows = ("Principal",)

    def retention(self, spec: QueueSpec) -> dict[str, int]:
        return {"messageRetentionPeriod": spec.message_retention_period}

    def blueprint(self, spec: QueueSpec, context: TemplateContext) -> t.StackTemplate:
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
                PolicyDocument=t.tls_only("sqs", [t.attribute(name, "Arn")]),
            )
            outputs |= {f"{name}URL": t.ref(name), f"{name}Arn": t.attribute(name, "Arn")}
        return t.StackTemplate(t.template(context, resources, outputs))

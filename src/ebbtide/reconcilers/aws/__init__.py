"""This area builds AWS services. Each object becomes one CloudFormation stack and a Secret.

Start reading at `controllers/reconciler.py`. Each package imports only those listed below it:

    commands/        the area's part of `ebbtide plan`
    controllers/     the reconcilers and their watches
    sleep_targets/   the account, region and role of an AWSSleepTarget, which has no stack
    grants/          the NamespaceGrant, and the check of an object against the grants
    kinds/           one module for each kind, and the list of kinds
    engine/          the steps that create, update and publish the stack of any kind
    iam/             IAM policies, and which Principal may use which resource
    cloudformation/  names, templates, revisions, reading stacks, and the decisions
    api/             the spec, status and cached form that the kinds share
"""

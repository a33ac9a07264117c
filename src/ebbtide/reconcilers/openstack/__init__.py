"""This area builds networks, servers, volumes and load balancers in OpenStack.

Each folder imports only from those below it. Start reading at `engine/resource_manager.py`.

    commands/      has `ebbtide openstack export`, and the area's part of `ebbtide plan`.
    controllers/   logs in, and takes an object of any kind through a reconcile.
    sleep_targets/ logs in for an OpenStackSleepTarget, which builds nothing.
    kinds/         says which resources each kind has, and in what order they change.
    engine/        finds an object's resources, and creates, imports, updates or deletes them.
    api/           defines the models of the kinds, and their cached form.
    resources/     describes each type of OpenStack resource and its marker, without any I/O.
"""

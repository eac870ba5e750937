import os

broker_url = result_backend = os.environ["QUEUESPEC_STORE_URL"]
task_acks_late = True
task_reject_on_worker_lost = True

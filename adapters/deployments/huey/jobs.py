import sys

from tasks import work

match sys.argv[1:]:
    case ["add", job]:
        work(job)
    case ["add", job, seconds]:
        work.schedule((job,), delay=float(seconds))

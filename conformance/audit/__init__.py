"""Checking a production log of job states against the job lifecycle, with no adapter."""

from .report import AuditReport, JobAccount, TimeInState, TransitionCount, UnfinishedJob, Violation
from .run import audit

__all__ = ["AuditReport", "JobAccount", "TimeInState", "TransitionCount", "UnfinishedJob", "Violation", "audit"]

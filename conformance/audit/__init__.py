"""Holding a production log of job states to the job lifecycle, with no adapter."""

from .report import AuditReport, TimeInState, TransitionCount, UnfinishedJob, Violation
from .run import audit

__all__ = ["AuditReport", "TimeInState", "TransitionCount", "UnfinishedJob", "Violation", "audit"]

"""YARN: capacity-scheduler.xml."""

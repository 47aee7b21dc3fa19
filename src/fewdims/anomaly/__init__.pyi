from .detector import AnomalyDetector as AnomalyDetector

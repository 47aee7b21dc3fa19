from .scaler import Scaler as Scaler

"""Talking to an MQTT broker: its address, Hazecast's topics, and one connection."""

from hazecast.mqtt.broker import Broker, BrokerError, RefusedError
from hazecast.mqtt.connection import Connection, Message, Session
from hazecast.mqtt.topics import Topics

__all__ = ["Broker", "BrokerError", "Connection", "Message", "RefusedError", "Session", "Topics"]

"""Firmware for the actuator's controller. Every module runs on MicroPython and on CPython."""

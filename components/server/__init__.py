"""Serves models over HTTP, with TensorFlow Serving's REST API and a playground."""

"""T5 as a text-to-text state tracker."""

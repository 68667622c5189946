"""From a file as people save it to named columns of numbers."""

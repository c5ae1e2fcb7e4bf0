"""Tables of measured cycles: measuring, finding and reading them. The shipped ones are in `data`."""

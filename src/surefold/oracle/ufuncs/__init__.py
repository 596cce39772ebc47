"""What the device needs to run the text of `library.ufuncs`."""
